description: A public model checks the audience and no group, and takes the CRD's default port and path.
