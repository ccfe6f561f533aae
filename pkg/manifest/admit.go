package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/outflow-io/outflow/crds"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// Admission checks objects by the CRDs. It is safe for concurrent use.
type Admission struct {
	// kinds compile their rules on first use.
	kinds map[string]func() (*rules, error)
}

// rules are one CRD's.
type rules struct {
	namespaced bool
	structure  *schema.Structural
	openAPI    validation.SchemaValidator
	cel        *cel.Validator
}

// NewAdmission reads the embedded CRDs.
func NewAdmission() (*Admission, error) {
	definitions, err := crds.Definitions()
	a := &Admission{kinds: map[string]func() (*rules, error){}}
	for _, definition := range definitions {
		a.kinds[definition.Spec.Names.Kind] = sync.OnceValues(func() (*rules, error) { return compile(definition) })
	}
	return a, err
}

func compile(definition *apiextensionsv1.CustomResourceDefinition) (r *rules, err error) {
	r = &rules{namespaced: definition.Spec.Scope == apiextensionsv1.NamespaceScoped}
	var properties apiextensions.JSONSchemaProps
	err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &properties, nil)
	if err != nil {
		return nil, err
	}
	if r.structure, err = schema.NewStructural(&properties); err != nil {
		return nil, err
	}
	r.cel = cel.NewValidator(r.structure, true, celconfig.PerCallLimit)
	r.openAPI, _, err = validation.NewSchemaValidator(&properties)
	return r, err
}

// Ours reports whether a document is, or is meant to be, one of Outflow's objects.
func (a *Admission) Ours(d Document) bool {
	return a.kinds[d.Kind] != nil || strings.HasPrefix(d.APIVersion, v1beta1.GroupVersion.Group)
}

// Admit decodes one of Outflow's objects with its defaults, or says why the API server would refuse
// it. One that needs a namespace and has none gets the given one.
func (a *Admission) Admit(ctx context.Context, d Document, namespace string, into metav1.Object) error {
	if a.kinds[d.Kind] == nil || d.APIVersion != v1beta1.GroupVersion.String() {
		return fmt.Errorf("Outflow has no kind %q in apiVersion %q; its apiVersion is %s", d.Kind, d.APIVersion, v1beta1.GroupVersion) //nolint:staticcheck // It is a name.
	}
	r, err := a.kinds[d.Kind]()
	if err != nil {
		return err
	}
	var object map[string]any
	if err := kjson.Unmarshal(d.JSON, &object); err != nil {
		return err
	}
	object["apiVersion"], object["kind"] = d.APIVersion, d.Kind
	meta, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	if meta == nil {
		return errors.New("metadata.name: Required value")
	}
	if !r.namespaced {
		meta.Namespace = ""
	} else if meta.Namespace == "" {
		meta.Namespace = namespace
	}
	meta.ManagedFields = nil
	faults := apivalidation.ValidateObjectMeta(meta, r.namespaced, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))

	// The API server takes no status from a manifest. One from `kubectl get` tells of the cluster.
	status := object["status"]
	delete(object, "status")
	unknown = append(unknown, pruning.PruneWithOptions(object, r.structure, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	for _, path := range unknown {
		faults = append(faults, field.Forbidden(field.NewPath(path), "unknown field"))
	}
	if faults = append(faults, r.check(ctx, object)...); len(faults) > 0 {
		return faults.ToAggregate()
	}
	object["metadata"] = meta
	if err := convert(object, into); err != nil {
		return err
	}
	_ = convert(map[string]any{"status": status}, into) // Another program's status tells less.
	return nil
}

func (r *rules) check(ctx context.Context, object map[string]any) field.ErrorList {
	defaulting.PruneNonNullableNullsWithoutDefaults(object, r.structure)
	defaulting.Default(object, r.structure)
	faults := append(validation.ValidateCustomResource(nil, object, r.openAPI), listtype.ValidateListSetsAndMaps(nil, r.structure, object)...)
	if len(faults) == 0 { // The rules count on the types.
		faults, _ = r.cel.Validate(ctx, nil, r.structure, object, nil, celconfig.RuntimeCELCostBudget)
	}
	return faults
}

func convert(object map[string]any, into metav1.Object) error {
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(text, into)
}
