apiVersion: v2
name: zoneferry
description: A DNS gateway that resolves Consul services across clusters
type: application
version: 0.1.0
# For matchLabelKeys and unhealthyPodEvictionPolicy.
kubeVersion: ">=1.27.0-0"
