module github.com/postrider-dev/postrider/tools

go 1.26.7
