operatorNamespace: default
