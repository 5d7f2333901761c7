apiVersion: my-plugin.example.com/v1
kind: Page
metadata:
  name: welcome
spec:
  title: Welcome
