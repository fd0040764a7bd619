package report

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"slimhub/hub"
)

func TestDurationsAreSpelledInTheirFieldsUnit(t *testing.T) {
	s := spell(hub.Status{Uptime: 1500600 * time.Microsecond, SuggestedInterval: 200 * time.Millisecond, OnFull: hub.Reject, Evicted: 7})
	if s.UptimeS != 1.5 || s.SuggestedIntervalMs != 200 || s.OnFull != "reject" || s.EvictedTotal != 7 {
		t.Errorf("got %+v", s)
	}
}

func TestAllThatTheHubKnowsIsReported(t *testing.T) {
	forFrontEnds := []string{"Stopped", "WindowBytes", "OldestPendingArrivalNs"}
	for field := range reflect.TypeFor[hub.Status]().Fields() {
		var known hub.Status
		switch value := reflect.ValueOf(&known).Elem().FieldByName(field.Name); value.Kind() {
		case reflect.Bool:
			value.SetBool(true)
		case reflect.String:
			value.SetString("x")
		case reflect.Array:
			value.Index(0).SetUint(1)
		case reflect.Int64:
			value.SetInt(int64(time.Second))
		default:
			value.Set(reflect.ValueOf(1).Convert(value.Type()))
		}
		if spell(known) == spell(hub.Status{}) && !slices.Contains(forFrontEnds, field.Name) {
			t.Errorf("%s is in no field of the status", field.Name)
		}
	}
}
