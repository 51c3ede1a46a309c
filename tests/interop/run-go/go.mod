module rungo

go 1.19
