module github.com/postrider-dev/postrider/matcher-svc

go 1.26.7
