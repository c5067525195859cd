nameReference:
- kind: ConfigMap
  version: v1
  fieldSpecs:
  - group: fleet.sluice.dev
    kind: Placement
    path: spec/sources/configMapRef/name
