// Package manifest reads Kubernetes manifests as kubectl does, and checks Outflow's objects among
// them as the API server would.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Document is one object, as JSON.
type Document struct {
	metav1.TypeMeta
	// Origin says where in which file it stands.
	Origin string
	JSON   []byte
}

// ReadAll reads files, folders and, for "-", standard input. Skipped are the subfolders that it did
// not enter.
func ReadAll(paths []string, recursive bool, stdin io.Reader) (documents []Document, skipped []string, err error) {
	for _, path := range paths {
		files, folders, err := filesAt(path, recursive)
		if err != nil {
			return nil, nil, err
		}
		skipped = append(skipped, folders...)
		for _, file := range files {
			some, err := readFile(file, stdin)
			if err != nil {
				return nil, nil, err
			}
			documents = append(documents, some...)
		}
	}
	return documents, skipped, nil
}

func readFile(path string, stdin io.Reader) ([]Document, error) {
	if path == "-" {
		return Read("standard input", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(path, file)
}

// filesAt returns a folder's YAML and JSON files, or any other path as it is.
func filesAt(path string, recursive bool) (files, skipped []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil, nil
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() && !recursive:
			skipped = append(skipped, filepath.Join(path, name))
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, skipped, err
}

// Read splits YAML or JSON into objects, taking Lists apart.
func Read(name string, from io.Reader) (documents []Document, err error) {
	all, err := io.ReadAll(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if bytes.Contains(all, []byte("\r---")) {
		return nil, fmt.Errorf("%s: its lines end in CR alone, so kubectl would apply only the first document; save it with LF or CRLF", name)
	}
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(all), 4096)
	for number := 1; ; number++ {
		origin := fmt.Sprintf("%s, document %d", name, number)
		var text json.RawMessage
		if err := decoder.Decode(&text); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		if len(text) == 0 || bytes.Equal(text, []byte("null")) {
			continue // It has only comments.
		}
		if documents, err = appendObjects(documents, Document{Origin: origin, JSON: text}); err != nil {
			return nil, err
		}
	}
}

// appendObjects takes the type that d has for an object that states none, as in a PodList.
func appendObjects(documents []Document, d Document) ([]Document, error) {
	head := struct {
		metav1.TypeMeta `json:",inline"`
		Items           []json.RawMessage `json:"items"`
	}{TypeMeta: d.TypeMeta}
	if err := kjson.Unmarshal(d.JSON, &head); err != nil || head.Kind == "" || head.APIVersion == "" {
		return nil, fmt.Errorf("%s: this is no Kubernetes object, which has an apiVersion and a kind", d.Origin)
	}
	kind, isList := strings.CutSuffix(head.Kind, "List")
	if d.TypeMeta = head.TypeMeta; !isList && head.Items == nil {
		return append(documents, d), nil
	}
	for i, item := range head.Items {
		var err error
		documents, err = appendObjects(documents, Document{metav1.TypeMeta{APIVersion: head.APIVersion, Kind: kind}, fmt.Sprintf("%s, item %d", d.Origin, i+1), item})
		if err != nil {
			return nil, err
		}
	}
	return documents, nil
}
