module github.com/postrider-dev/postrider/dispatcher-svc

go 1.26.7
