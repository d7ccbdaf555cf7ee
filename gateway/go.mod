module github.com/postrider-dev/postrider/gateway

go 1.26.7
