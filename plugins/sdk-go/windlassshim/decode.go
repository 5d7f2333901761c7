//go:build wasip1

package windlassshim

import "k8s.io/apimachinery/pkg/util/json"

func decodeJSON(text []byte, into any) error { return json.Unmarshal(text, into) }
