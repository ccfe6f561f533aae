// Package crds embeds Outflow's CustomResourceDefinitions, which are generated from pkg/apis.
package crds

import (
	"embed"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:generate go tool controller-gen object crd paths=../pkg/apis/... output:crd:dir=.
//go:generate go run ./internal/selectors

// Files has one YAML file for each definition.
//
//go:embed *.yaml
var Files embed.FS

// Definitions decodes Files.
func Definitions() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	entries, err := Files.ReadDir(".")
	if err != nil {
		return nil, err
	}
	definitions := make([]*apiextensionsv1.CustomResourceDefinition, len(entries))
	for i, entry := range entries {
		data, err := Files.ReadFile(entry.Name())
		if err != nil {
			return nil, err
		}
		if err := yaml.UnmarshalStrict(data, &definitions[i]); err != nil {
			return nil, fmt.Errorf("decode %s: %w", entry.Name(), err)
		}
	}
	return definitions, nil
}
