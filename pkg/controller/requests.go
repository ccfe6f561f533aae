package controller

import (
	"context"
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// request changes an object on the API server, and returns it as it now is, if it still is.
type request func(context.Context) (client.Object, error)

// save creates an object, or updates the version of it that was read.
func (l *loop) save(ctx context.Context, object client.Object) (client.Object, error) {
	if object.GetResourceVersion() == "" {
		return object, l.api.Create(ctx, object)
	}
	return object, l.api.Update(ctx, object)
}

// deleting deletes an object, and no later one of the same name if its UID is known.
func (l *loop) deleting(object client.Object) request {
	var only client.Preconditions
	if uid := object.GetUID(); uid != "" {
		only.UID = &uid
	}
	return func(ctx context.Context) (client.Object, error) {
		return nil, client.IgnoreNotFound(l.api.Delete(ctx, object, only))
	}
}

// operation is a step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// jsonPatch is a client.Patch that is encoded only if it is sent.
type jsonPatch []operation

func (jsonPatch) Type() types.PatchType                { return types.JSONPatchType }
func (p jsonPatch) Data(client.Object) ([]byte, error) { return json.Marshal(p) }

// settingStatus replaces the status of an object, of which only the name and the UID are needed.
func (l *loop) settingStatus(object client.Object, status any) request {
	patch := jsonPatch{{"test", "/metadata/uid", object.GetUID()}, {"add", "/status", status}}
	return func(ctx context.Context) (client.Object, error) {
		return object, l.api.Status().Patch(ctx, object, patch)
	}
}

// annotating sets the annotations that are not empty, and leaves all others.
func (l *loop) annotating(object client.Object, annotations map[string]string) request {
	return func(ctx context.Context) (client.Object, error) {
		maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: object.GetUID(), Annotations: annotations}})
		if err != nil {
			return nil, err
		}
		return object, l.api.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
	}
}
