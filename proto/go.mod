module github.com/postrider-dev/postrider/proto

go 1.26.7
