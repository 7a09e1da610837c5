{{/* The bytes in a size such as 256Mi, 1.5G, 64MiB or 65536. */}}
{{- define "zoneferry.bytes" -}}
{{- if kindIs "string" . -}}
  {{- $number := regexFind "^[0-9.]+" . -}}
  {{- $unit := trimPrefix $number . | trim | lower | trimSuffix "b" -}}
  {{- $units := dict "" 1 "k" 1e3 "m" 1e6 "g" 1e9 "t" 1e12 "ki" 1024 "mi" 1048576 "gi" 1073741824 "ti" 1099511627776 -}}
  {{- mulf $number (get $units $unit) | int64 -}}
{{- else -}}
  {{- int64 . -}}
{{- end -}}
{{- end -}}

{{/* In MiB. A tenth is left for what Go does not count: the binary's pages and the kernel's socket buffers. */}}
{{- define "zoneferry.goMemoryLimit" -}}
{{- div (mul (include "zoneferry.bytes" .Values.resources.limits.memory) 9) (mul 10 1048576) -}}
{{- end -}}

{{/*
The largest cache that fits, in MiB. Under a flood the rest of the process needs
about 50 MiB. An entry takes up to about 1.75 times the bytes that the cache
counts, so half of the remainder leaves a margin.
*/}}
{{- define "zoneferry.cacheRoom" -}}
{{- div (sub (include "zoneferry.goMemoryLimit" .) 50) 2 -}}
{{- end -}}
