#!/usr/bin/env bats
# fmtr-laplacian: what it makes of each kind of file.

load helpers

# graph TEXT [OPTION...]: the Laplacian, on one line, of a file whose lines are parted by /.
graph() {
    tr / '\n' <<< "$1" > in.csv
    fmtr-laplacian "${@:2}" in.csv | tail -n +2 | paste -sd' '
}

# bad CLUE TEXT [OPTION...]
bad() {
    tr / '\n' <<< "$2" > in.csv
    refused 1 "$1" fmtr-laplacian "${@:3}" in.csv
}

PATH3='a,a,1 a,b,-1 b,a,-1 b,b,2 b,c,-1 c,b,-1 c,c,1'
WEIGHED='a,a,2 a,b,-2 b,a,-2 b,b,5 b,c,-3 c,b,-3 c,c,3'

@test "names and coordinates are found wherever they stand" {
    for points in 'code,x,y/a,0,0/b,1,0/c,3,0' 'y,x,task/0,0,a/0,1,b/0,3,c' \
        'x,kind,code/0,u,a/1,u,b/3,v,c' ',code,x/1,a,0/2,b,1/3,c,3' 'a,0,0/b,1,0/c,3,0' \
        'site;x/a;0,5/b;1,5/c;3,5' 'name,id,x/a,1,0/b,900,1/c,2,3'; do
        [ "$(graph "$points" -p k=1)" = "$PATH3" ]
    done
    [ "$(graph 'site,x,height/a,0,0/b,1,900/c,3,0' -p k=1 -x x)" = "$PATH3" ]
}

@test "points without names are numbered, and numbered points are put in order" {
    for points in 'x,y/0,0/1,0/3,0' '0 0/1 0/3 0' '0,1/0,0/1,0/3,0' ',x/0,0/1,1/2,3' \
        'vertex,x/2,3/0,0/1,1'; do
        [ "$(graph "$points" -p k=1)" = "$(tr abc 012 <<< "$PATH3")" ]
    done
}

@test "longitude and latitude go round the globe, and other columns are ignored" {
    [ "$(graph 'site,Lat,elev,LONG/a,0,0,179/b,0,9000,-179/c,0,0,-170' -p k=1)" = "$PATH3" ]
    [ "$(graph 'site,lon (deg),lat (deg)/a,0,89/b,180,89/c,180,85' -p k=1)" = "$PATH3" ]
    graph 'site,lon,lat/a,0,0/b,90,0' -t kernel -v 2> notes
    grep 'h=10007.5.* km, dim=2' notes
}

@test "the graph is joined up unless k is fixed" {
    { echo x && seq 10 && seq 101 110; } > two.csv
    fmtr-laplacian two.csv | grep -x 9,10,-1
    fmtr-laplacian -p k=6 two.csv 2> notes > fixed.csv
    grep '2 pieces' notes
    run ! grep -x 9,10,-1 fixed.csv
}

@test "edges come once or both ways, as a list or a matrix" {
    for edges in 'from,to,weight/b,c,3/a,b,2' 'weight,To,From/2,a,b/2,b,a/3,c,b/7,c,c' \
        ',a,b,c/a,0,2,0/b,2,0,3/c,0,3,0' 'task,c,b,a/a,,,/b,,,2/c,,3,' 'a,b,c/0,2,0/2,0,3/0,3,0' \
        'C,B,A,id/0,2,0,a/3,0,2,b/0,3,0,c' ',a,b,c/a,2,-2,0/b,-2,5,-3/c,0,-3,3'; do
        [ "$(graph "$edges")" = "$WEIGHED" ]
    done
    [ "$(graph 'a,b/b,c' -t edges)" = "$PATH3" ]
    [ "$(graph 'left,right/a,b/b,c' -t edges)" = "$PATH3" ]
    [ "$(graph ',X7,X9/7,0,1/9,1,0')" = '7,7,1 7,9,-1 9,7,-1 9,9,1' ]
    [ "$(graph ',a.1,b.1/a-1,0,1/b 1,1,0')" = 'a-1,a-1,1 a-1,b 1,-1 b 1,a-1,-1 b 1,b 1,1' ]
}

@test "its own output reads back, with a mesh's rows in any order" {
    fmtr-sim -p subjects=5,points=40 -o study shapes
    fmtr-laplacian study/face.obj > mesh.csv
    [ "$(head -n 1 mesh.csv)" = row,col,value,mass ]
    { head -n 1 mesh.csv && tail -n +2 mesh.csv | sort -r; } | fmtr-laplacian | cmp - mesh.csv
    printf '%s\n' site,x '"z, y",0' '=b,1' 10,3 2,7 | fmtr-laplacian -t kernel > sites.csv
    fmtr-laplacian sites.csv | cmp - sites.csv
}

@test "a mesh is the same from any format, through gzip and a pipe" {
    fmtr-laplacian "$ROOT/tests/fuzz/seeds/obj/plain.obj" > expected.csv
    for mesh in ply/big.ply vtk/grid5.vtk gifti/packed.surf.gii freesurfer/lh.pyramid; do
        gzip -c "$ROOT/tests/fuzz/seeds/$mesh" | fmtr-laplacian | cmp - expected.csv
    done
}

@test "flat faces and loose vertices get one note, and every vertex a row" {
    graph 'v 0 0 0/v 1 0 0/v 0 1 0/v 2 0 0/v 5 5 5/f 1 2 3/f 1 2 4' > out 2> notes
    grep ' 4,4,0,0$' out
    [ "$(wc -l < notes)" -eq 1 ]
    grep 'without area.*: 1; .*no face.*: 1' notes
}

@test "names that look alike are pointed out" {
    graph 'from,to/St Ives,b/stives,b' 2> notes
    grep 'differ only in case or spacing' notes
}

@test "bad points are refused by name" {
    bad 'in.csv:4: column "site": "a" is also the name on line 2' 'site,x/a,0/b,1/a,2'
    bad 'in.csv:3: column "x": "1km"' 'x,y/0,0/1km,0/2,0'
    bad 'in.csv:3: column "y": the coordinate is missing' 'x,y/0,0/1,NA/2,0'
    bad 'in.csv:2: column "lat": 120 is not a latitude' 'lon,lat/30,120/0,0'
    bad 'column "x" comes twice' 'x,x/0,1/2,3/4,5'
    bad '"z"' 'x,y/0,0/1,0' -x x,z
    bad 'nothing below the header' 'x,y'
    bad 'one place' 'x/1/1' -t kernel
    bad 'no faces' 'x/1/2' -t mesh
    bad 'in.csv:4: a face has vertex 7' 'v 0 0 0/v 1 0 0/v 0 1 0/f 1 2 7'
}

@test "bad graphs are refused by name" {
    bad 'in.csv:3: "b" to "a" is 3, but 2' 'from,to,weight/a,b,2/b,a,3'
    bad 'in.csv:2: the weight from "a" to "b" is negative' 'from,to,weight/a,b,-2'
    bad 'in.csv:2: column "to": the name is missing' 'from,to/a,/b,c'
    bad 'in.csv:3: "b" to "a" is 0, but 1' ',a,b/a,0,1/b,0,0'
    bad 'column "d" has no row' ',a,b,d/a,0,1,0/b,1,0,1/c,0,1,0'
    bad 'column "V1" has no row' ',V1,V2,V3/a,0,1,0/b,1,0,1/c,0,1,0'
    bad 'in.csv:3: the matrix is not symmetric' 'row,col,value/a,a,1/a,b,-1/b,b,1'
    bad 'the row of "b" sums to 1' 'row,col,value/a,a,1/a,b,-1/b,a,-1/b,b,2'
    bad 'negative at "a"' 'row,col,value/a,a,-1/a,b,1/b,a,1/b,b,-1'
    bad '"b" has no mass' 'row,col,value,mass/a,a,0,1/b,b,0,'
    for points in 'code,x,y/a,0,0/b,1,2' 'id,x,y/1,0,0/2,1,2' 'x,y/0.5,1/2,3'; do
        bad 'a graph needs the columns' "$points" -t edges
    done
    bad 'not points' 'from,to/a,b' -t knn
}

@test "bad usage is status 2" {
    printf '%s\n' x 1 2 > in.csv
    refused 2 'no type "ring"' fmtr-laplacian -t ring in.csv
    refused 2 'no parameter "h"' fmtr-laplacian -p h=1 in.csv
    refused 2 'whole number' fmtr-laplacian -p k=0 in.csv
    refused 2 positive fmtr-laplacian -t kernel -p h=0 in.csv
}
