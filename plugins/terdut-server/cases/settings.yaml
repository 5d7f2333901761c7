operatorNamespace: ops
