// Selectors adds limits and rules to every label selector in the CRDs of the current directory.
// The type belongs to Kubernetes, so markers in pkg/apis cannot reach its fields.
package main

import (
	"log"
	"os"
	"path/filepath"

	api "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

const (
	name = `[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?`
	key  = `^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?` + name + `$`
	// Values have a pattern and no rule: a rule for each would exceed CEL's budget.
	value   = `^(` + name + `)?$`
	keyCure = "a label key is up to 63 letters, digits, '-', '_' or '.', after an optional prefix such as example.com/"
)

func main() {
	files, err := filepath.Glob("*.yaml")
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range files {
		if err := rewrite(file); err != nil {
			log.Fatalf("%s: %v", file, err)
		}
	}
}

func rewrite(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	// The API's own type would print an empty status.
	var crd struct {
		APIVersion string                           `json:"apiVersion"`
		Kind       string                           `json:"kind"`
		Metadata   map[string]any                   `json:"metadata"`
		Spec       api.CustomResourceDefinitionSpec `json:"spec"`
	}
	if err := yaml.UnmarshalStrict(data, &crd); err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		visit(version.Schema.OpenAPIV3Schema)
	}
	if data, err = yaml.Marshal(crd); err != nil {
		return err
	}
	return os.WriteFile(file, append([]byte("---\n"), data...), 0o644)
}

func visit(schema *api.JSONSchemaProps) {
	if _, isSelector := schema.Properties["matchLabels"]; isSelector {
		edit(schema, "matchLabels", limitLabels)
		edit(schema, "matchExpressions", limitExpressions)
		return
	}
	for property := range schema.Properties {
		edit(schema, property, visit)
	}
	if schema.Items != nil {
		visit(schema.Items.Schema)
	}
}

func edit(schema *api.JSONSchemaProps, property string, change func(*api.JSONSchemaProps)) {
	child := schema.Properties[property]
	change(&child)
	schema.Properties[property] = child
}

func limitLabels(labels *api.JSONSchemaProps) {
	labels.MaxProperties = new(int64(64))
	labels.XValidations = api.ValidationRules{{Rule: "self.all(key, key.matches('" + key + "'))", Message: keyCure}}
	limitValue(labels.AdditionalProperties.Schema)
}

func limitExpressions(expressions *api.JSONSchemaProps) {
	expressions.MaxItems = new(int64(64))
	expression := expressions.Items.Schema
	expression.XValidations = api.ValidationRules{{
		Rule:    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
		Message: "give values with the operators In and NotIn, and none with Exists and DoesNotExist",
	}}
	edit(expression, "key", func(schema *api.JSONSchemaProps) {
		schema.MaxLength, schema.Pattern = new(int64(317)), key
	})
	edit(expression, "operator", func(schema *api.JSONSchemaProps) {
		for _, operator := range []string{`"In"`, `"NotIn"`, `"Exists"`, `"DoesNotExist"`} {
			schema.Enum = append(schema.Enum, api.JSON{Raw: []byte(operator)})
		}
	})
	edit(expression, "values", func(schema *api.JSONSchemaProps) {
		schema.MaxItems = new(int64(4096))
		limitValue(schema.Items.Schema)
	})
}

func limitValue(schema *api.JSONSchemaProps) {
	schema.MaxLength, schema.Pattern = new(int64(63)), value
}
