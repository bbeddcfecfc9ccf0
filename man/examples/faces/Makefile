# From a mesh to maps of how faces change with sex, age, height and weight: the workflow of Figure 4
# in Reimherr, Sriperumbudur and Kang, on simulated faces.
# In an empty folder:  make -f THIS_FILE
# At the paper's size:  make -f THIS_FILE SUBJECTS=3287 VERTICES=7150 FUNCTIONS=500

here := $(dir $(lastword $(MAKEFILE_LIST)))
SUBJECTS = 600
VERTICES = 4000
FUNCTIONS = 300

all: effects.png sex.vtk

study/face.obj:
	fmtr-sim -p subjects=$(SUBJECTS),points=$(VERTICES) -o study shapes

# The template's Laplace-Beltrami eigenfunctions.
basis.npz: study/face.obj
	fmtr-basis -k $(FUNCTIONS) -o $@ $<

# 13 predictors, each with its own smoothing.
model.npz: basis.npz
	fmtr-fit -b $< -m shape=study/faces.npy -o $@ "$$(cat study/formula.txt)" study/people.csv

# With interactions, an effect is a difference of predictions.  Each row of changes.csv differs
# from the reference in one covariate.
effects.csv: model.npz $(here)reference.csv $(here)changes.csv
	fmtr-predict -R $(here)reference.csv -o $@ $< $(here)changes.csv

# Red where the surface moves outward, and blue where it moves inward.
effects.png: effects.csv
	fmtr-plot -d study/face.obj -Z 'outward (mm)' -p columns=4,width=9,dpi=150 -o $@ $<

# A coefficient on the mesh, for ParaView.
sex.vtk: model.npz
	fmtr-coef -T sex -o $@ $<
