package partition

import (
	"encoding/hex"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
)

func sampleRecords() []record {
	var writes store.Writes
	writes.Add(store.Write{Key: []byte("put"), Value: []byte("v")})
	writes.Add(store.Write{Key: []byte("gone"), Delete: true})
	commit := layout.CommitID{Front: 4, Number: 5}
	return []record{
		{kind: kindEpoch, partition: 200, position: layout.Position{Epoch: 2, Sequence: 1}},
		{
			kind: kindHold, partition: 1, position: layout.Position{Epoch: 2, Sequence: 3}, commit: commit, txn: 6, floor: 7,
			participants: appendRuns(nil, layout.SetOf(1, 2, 9)), trace: []byte("T"), locks: []byte("L"), writes: writes,
		},
		{kind: kindOutcome, partition: 1, position: layout.Position{Epoch: 2, Sequence: 4}, commit: commit, outcome: Outcome{Committed, 8}},
		{kind: kindCut, partition: 1, position: layout.Position{Sequence: 3}},
	}
}

// These bytes are on users' disks.
func TestRecordFormat(t *testing.T) {
	want := []string{
		"05000000" + "03" + "c801" + "0201",
		"1d000000" + "01" + "01" + "0203" + "04050607" + "0401020901" + "0154" + "014c" + "037075740276" + "04676f6e6500",
		"08000000" + "02" + "01" + "0204" + "04050208",
		"04000000" + "04" + "01" + "0003",
	}
	for i, rec := range sampleRecords() {
		raw := rec.appendTo(nil)
		if got := hex.EncodeToString(raw); got != want[i] {
			t.Errorf("record %d is %s, want %s", i, got, want[i])
		}
		var parsed record
		if size, err := parsed.parse(append(raw, "next"...)); err != nil || size != len(raw) || !reflect.DeepEqual(parsed, rec) {
			t.Errorf("record %d came back as %+v, size %d, error %v", i, parsed, size, err)
		}
	}
}

func FuzzRecord(f *testing.F) {
	for _, rec := range sampleRecords() {
		f.Add(rec.appendTo(nil))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var first, second record
		if _, err := first.parse(raw); err != nil {
			return
		}
		parseRuns(first.participants)
		if _, err := second.parse(first.appendTo(nil)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, error %v", first, second, err)
		}
	})
}

func TestParticipantsSurviveTheirEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := layout.SetOf(rapid.SliceOf(rapid.Map(rapid.IntRange(0, 200), func(p int) layout.Partition { return layout.Partition(p) })).Draw(t, "set")...)
		if got := parseRuns(appendRuns(nil, set)); !slices.Equal(got, set) {
			t.Fatalf("%v came back as %v", set, got)
		}
	})
}
