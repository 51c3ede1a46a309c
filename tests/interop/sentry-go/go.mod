module stackwell/interop/sentry-go

go 1.26.8

require github.com/getsentry/sentry-go v0.50.1

require (
	golang.org/x/sys v0.48.0 // indirect
	golang.org/x/text v0.42.0 // indirect
)
