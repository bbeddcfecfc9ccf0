#!/usr/bin/env bats
# MGH and GIFTI, as nibabel reads them.

load helpers

@test "nibabel finds the CSV's numbers in every format, for two hemispheres" {
    /usr/bin/python3 -c 'import nibabel' || skip 'needs nibabel'
    printf 'id,g\n' > people.csv
    for i in 1 2 3 4 5 6; do printf 's%d,a\nt%d,<b>&\xe9\n' "$i" "$i"; done >> people.csv
    for side in lh:9 rh:20000; do
        awk -v points="${side#*:}" 'BEGIN {
            for (i = 0; i < 12; i++) for (j = 1; j <= points; j++) printf "%g%s", rand(), j < points ? "," : "\n"
        }' > "${side%:*}.csv"
    done
    fmtr-fit -k 5 -m lh=lh.csv -m rh=rh.csv -o model.npz 'lh() + rh() ~ g' people.csv
    refused 2 'need a file each' fmtr-coef -o both.mgh model.npz
    fmtr-coef -I 0.9 -o coef.csv model.npz
    fmtr-predict -o predict.csv model.npz people.csv
    for format in mgh mgz func.gii; do
        fmtr-coef -I 0.9 -o "coef.%s.$format" model.npz
        fmtr-predict -o "predict.%s.$format" model.npz people.csv
    done
    /usr/bin/python3 - << 'END'
import csv, nibabel, numpy

coef, predict = (list(csv.DictReader(open(name, errors="replace"))) for name in ("coef.csv", "predict.csv"))
for side in "lh", "rh":
    maps = {"coef": {}, "predict": {}}
    for row in (row for row in coef if row["task"] == side):
        for column, suffix in ("estimate", ""), ("se", "_se"), ("lower", "_lower"), ("upper", "_upper"):
            maps["coef"].setdefault(f"{row['term']}_{side}{suffix}", []).append(float(row[column]))
    for row in predict:
        maps["predict"][f"{row['id']}_{side}"] = [float(row[key]) for key in row if key.startswith(side)]
    for tool, named in maps.items():
        expected = numpy.array(list(named.values()), "f4")
        arrays = nibabel.load(f"{tool}.{side}.func.gii").darrays
        assert [array.meta["Name"] for array in arrays] == list(named)
        assert numpy.array_equal([array.data for array in arrays], expected)
        for format in "mgh", "mgz":
            assert numpy.array_equal(nibabel.load(f"{tool}.{side}.{format}").get_fdata()[:, 0, 0].T, expected)
END
}

@test "a shape's maps are its outward component and its three outputs" {
    fmtr-sim -p subjects=20,points=100 -o . shapes
    fmtr-basis -k 10 -o basis.npz face.obj
    fmtr-fit -b basis.npz -m shape=faces.npy -o model.npz 'shape() ~ age' people.csv
    fmtr-coef -T age -f gii model.npz | sed -n 's/.*<Value>\(.*\)<.Value>.*/\1/p' |
        diff - <(printf 'age_shape_%s\n' outward x y z)
}

@test "what nibabel writes gives the fit of the same numbers, or is refused by name" {
    /usr/bin/python3 -c 'import nibabel' || skip 'needs nibabel'
    fmtr-sim -p subjects=8,points=60 -o . shapes
    /usr/bin/python3 - << 'END'
import nibabel, numpy
from nibabel.gifti import GiftiDataArray as Array, GiftiImage

shapes = numpy.load("faces.npy").astype("f4")
y = numpy.random.default_rng(1).uniform(1, 4, shapes.shape[:2]).astype("f4")
y[2, 5] = y[:, 7] = 0
numpy.save("shapes.npy", shapes), numpy.save("y.npy", y)
open("study.csv", "w").write("id,g,file\n" + "".join(f"s{i},{i % 2},s{i}.gii\n" for i in range(8)))
for i in range(8):
    GiftiImage(darrays=[Array(shapes[i], "pointset"), Array(y[i], "shape")]).to_filename(f"s{i}.gii")
GiftiImage(darrays=[Array(row, meta={"Name": f"s{i}"}) for i, row in enumerate(y)]).to_filename("all.gii")
GiftiImage(darrays=[Array(y.T)]).to_filename("columns.gii")
nibabel.MGHImage(y.T[:, None, None], None).to_filename("all.mgz")
open("lh.label", "w").write("#!ascii label\n50\n" + "".join(f"{v} 0 0 0 0\n" for v in range(50)))

nibabel.Nifti1Image(y, None).to_filename("one.nii.gz")
nibabel.Nifti2Image(y, None).to_filename("two.nii")
axes = nibabel.cifti2.SeriesAxis(0, 1, 8), nibabel.cifti2.BrainModelAxis.from_mask(y[0] >= 0, "CortexLeft")
nibabel.Cifti2Image(y, axes).to_filename("all.dtseries.nii")
nibabel.freesurfer.write_annot("lh.annot", numpy.zeros(60, int), numpy.array([[9, 9, 9, 0]]), ["all"])
END
    fmtr-basis -k 10 -o basis.npz face.obj
    fit() {
        fmtr-fit -b basis.npz -m y="$1" 'y() ~ g' "${2-study.csv}" | fmtr-coef
    }
    fit y.npy > expected.csv
    for source in all.gii columns.gii all.mgz @file @file:1; do
        fit "$source" 2>> notes | cmp - expected.csv
    done
    [ "$(grep -c 's0.gii: its values are read' notes)" = 1 ]
    fit @file:coordinates | cmp - <(fit shapes.npy)
    sed '2{h;d};3G' study.csv > swapped.csv
    refused 1 'array 1 is named "s0"' fit all.gii swapped.csv
    for case in one.nii.gz:NIfTI two.nii:NIfTI all.dtseries.nii:CIFTI lh.annot:.annot lh.label:label; do
        refused 1 "${case#*:}" fit "${case%:*}"
        grep -q "${case%:*}: is .*${case#*:}" refused.err
    done

    fmtr-basis -k 10 -X lh.label -X all.mgz -o basis.npz face.obj
    fit all.mgz | awk -F, '$1 == "g" && $4 == "NA" && $3 < 52 { print $3 }' | diff - <(printf '%s\n' 5 7 50 51)
}
