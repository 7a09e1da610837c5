// Package kubernetes tests the Helm chart, the Terraform module and their guide,
// with real helm, tofu and kube-apiserver but no kubelet and no cloud.
package kubernetes
