module github.com/postrider-dev/postrider/subscriptions-svc

go 1.26.7
