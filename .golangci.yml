version: "2"

linters:
  default: none
  enable: [depguard, errcheck, errorlint, ineffassign, misspell, staticcheck, unconvert, unused]
  exclusions:
    presets: [std-error-handling]
  settings:
    staticcheck:
      checks: [all, -QF*, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
    depguard:
      rules:
        no-kubernetes:
          files: ["**/pkg/openflow/**", "**/cmd/outflow-cni/**", "**/pkg/cni/**", "**/pkg/host/nft/**", "**/pkg/host/firewall/**", "**/pkg/settings/**"]
          deny:
            - {pkg: k8s.io, desc: this package stays free of Kubernetes}
            - {pkg: sigs.k8s.io, desc: this package stays free of Kubernetes}
            - {pkg: github.com/outflow-io/outflow/pkg/apis, desc: this package stays free of Kubernetes}
        pure:
          files: ["**/flows/*.go", "**/pkg/plan/*.go", "**/pkg/placement/*.go", "**/pkg/decide/*.go", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: decisions take values and no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: decisions take values and no client}
            - {pkg: log, desc: decisions return what they have to say}
        product:
          files: ["**/pkg/**", "**/flows/**", "**/cmd/**", "!**/cmd/outflow-lab/**", "!$test"]
          deny:
            - {pkg: github.com/outflow-io/outflow/test, desc: the lab is not shipped}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
