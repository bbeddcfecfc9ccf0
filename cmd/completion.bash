# Completion of fmtr's options and their arguments, for bash.

_fmtr() {
    local tool=${1##*/} word=$2 words=
    case $tool$3 in
    fmtr-basis-t) words='bspline fourier matern sobolev matrix' ;;
    fmtr-laplacian-t) words='knn kernel edges mesh' ;;
    fmtr-plot-f) words='svg png pdf' ;;
    fmtr-basis-f) words='npz csv npy' ;;
    fmtr-check-f | fmtr-coef-f | fmtr-predict-f) words='csv npy mgh mgz gii ply vtk' ;;
    fmtr-test-f) words='csv mgh mgz gii ply vtk' ;;
    fmtr-fit-l | fmtr-gcv-l) words='gaussian binomial poisson quantile:0.5 huber' ;;
    fmtr-fit-M | fmtr-gcv-M) words='unit orthonormal' ;;
    fmtr-fit-r | fmtr-gcv-r) words='auto' ;;
    *-c) words='gcv plain cv' ;;
    *) [[ $word == -* ]] && words=$("$1" -h | grep -oE -- '(^ +|takes |, | and )-[A-Za-z]\b' | grep -o -- '-.') ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _fmtr fmtr-{basis,check,coef,fit,gcv,info,laplacian,plot,predict,reduce,sim,test}
