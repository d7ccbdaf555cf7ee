module github.com/postrider-dev/postrider/audit-svc

go 1.26.7
