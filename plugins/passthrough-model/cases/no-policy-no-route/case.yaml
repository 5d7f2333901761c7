description: While the policies' CRD is missing, no route is created.
notInstalled: [SecurityPolicy]
