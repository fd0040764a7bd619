version: "2"
run:
  build-tags: [long]
linters:
  default: standard
  enable: [errorlint, misspell, unconvert]
formatters:
  enable: [gofmt]
