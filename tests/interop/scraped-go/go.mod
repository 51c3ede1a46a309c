module stackwell/interop/scraped-go

go 1.26.8
