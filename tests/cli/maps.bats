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
