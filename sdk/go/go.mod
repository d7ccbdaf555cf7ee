module github.com/postrider-dev/postrider/sdk/go

go 1.22
