#!/usr/bin/env bash
# Packages the Helm chart with IMAGE:VERSION as its default image.
# Usage: bash deploy/package-chart.sh VERSION IMAGE FOLDER
set -euo pipefail

# The version must suit both Helm, which wants SemVer, and an image's tag, which cannot hold "+".
version_pattern='^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$'
image_pattern='^([a-z0-9.-]+(:[0-9]+)?/)?[a-z0-9][a-z0-9._/-]*$'
if (($# != 3)) || [[ ! $1 =~ $version_pattern || ! $2 =~ $image_pattern ]]; then
	echo "usage: bash deploy/package-chart.sh VERSION IMAGE FOLDER," \
		"with a version such as v1.2.3, and an image in lower case and without a tag" >&2
	exit 2
fi
version=$1
image=$2
out=$3

chart=$(dirname "$0")/helm/zoneferry
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -RL "$chart" "$stage/zoneferry"

# Editing the text keeps the comments, which "helm show values" prints.
sed -e "/^image:/,/^[a-z]/ s|^  repository:.*|  repository: \"$image\"|" \
	-e "/^image:/,/^[a-z]/ s|^  tag:.*|  tag: \"$version\"|" \
	"$chart/values.yaml" >"$stage/zoneferry/values.yaml"
helm package "$stage/zoneferry" --version "${version#v}" --app-version "$version" --destination "$out"
