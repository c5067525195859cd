replicas: 2
greeting: Hello
image: nginx:1.29-alpine
