//go:build wasip1

package windlassshim

import (
	"math"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

type metricFamily struct {
	Name    string         `json:"name"`
	Type    string         `json:"type"`
	Help    string         `json:"help"`
	Samples []metricSample `json:"samples"`
}

// metricSample is the suffix of the name, the value, and then names and values of labels in turn.
type metricSample []string

func number(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }

// gatherMetrics reads controller-runtime's registry. The host writes the text, so no plugin can spoil a scrape.
func gatherMetrics() []metricFamily {
	// After an error it still returns all that it could collect.
	gathered, _ := metrics.Registry.Gather()
	families := []metricFamily{}
	for _, from := range gathered {
		// There is no process of its own to describe.
		if strings.HasPrefix(from.GetName(), "go_") || strings.HasPrefix(from.GetName(), "process_") {
			continue
		}
		family := metricFamily{Name: from.GetName(), Type: strings.ToLower(from.GetType().String()), Help: from.GetHelp()}
		for _, metric := range from.GetMetric() {
			family.add(metric)
		}
		families = append(families, family)
	}
	return families
}

func (f *metricFamily) add(metric *dto.Metric) {
	put := func(suffix string, value float64, labels ...string) {
		sample := metricSample{suffix, number(value)}
		for _, pair := range metric.GetLabel() {
			sample = append(sample, pair.GetName(), pair.GetValue())
		}
		f.Samples = append(f.Samples, append(sample, labels...))
	}
	switch {
	case metric.Counter != nil:
		put("", metric.Counter.GetValue())
	case metric.Gauge != nil:
		put("", metric.Gauge.GetValue())
	case metric.Untyped != nil:
		put("", metric.Untyped.GetValue())
	case metric.Summary != nil:
		for _, quantile := range metric.Summary.GetQuantile() {
			put("", quantile.GetValue(), "quantile", number(quantile.GetQuantile()))
		}
		put("_sum", metric.Summary.GetSampleSum())
		put("_count", float64(metric.Summary.GetSampleCount()))
	case metric.Histogram != nil:
		count := float64(metric.Histogram.GetSampleCount())
		for _, bucket := range metric.Histogram.GetBucket() {
			if !math.IsInf(bucket.GetUpperBound(), 1) {
				put("_bucket", float64(bucket.GetCumulativeCount()), "le", number(bucket.GetUpperBound()))
			}
		}
		put("_bucket", count, "le", "+Inf")
		put("_sum", metric.Histogram.GetSampleSum())
		put("_count", count)
	}
}
