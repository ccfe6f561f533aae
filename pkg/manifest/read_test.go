package manifest_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/outflow-io/outflow/pkg/manifest"
)

func TestReadTakesFilesAsEditorsSaveThem(t *testing.T) {
	const text = "apiVersion: v1\nkind: Namespace\n--- # two\napiVersion: v1\nkind: PodList\nitems: [{}]\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for name, variant := range map[string]string{"LF": text, "BOM": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": utf16} {
		found, err := manifest.Read(name, strings.NewReader(variant))
		if err != nil || len(found) != 2 || found[0].Kind != "Namespace" || found[1].Kind != "Pod" || found[1].Origin != name+", document 2, item 1" {
			t.Errorf("%s: %+v, %v", name, found, err)
		}
	}
	for variant, want := range map[string]string{
		strings.ReplaceAll(text, "\n", "\r"): "CR alone",
		"replicas: 3\n":                      "no Kubernetes object",
		text + "---\n\tkind: Pod\n":          "document 3",
	} {
		if _, err := manifest.Read("file", strings.NewReader(variant)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", variant, err, want)
		}
	}
}
