apiVersion: v2
name: hello
description: A small web server, to try Sluice with.
version: 0.1.0
