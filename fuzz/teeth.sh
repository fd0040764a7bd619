#!/usr/bin/env bash
# Shows that the crash simulation can fail: each safeguard is taken out in turn, through a build
# overlay that leaves the source alone, and the simulation must then report a violation.
# ONLY=TEXT runs just those whose name holds the text.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
status=0

# without NAME FILE SED-SCRIPT [FILE SED-SCRIPT]...
without() {
  local name=$1 replace="" copy
  shift
  [[ $name == *"${ONLY:-}"* ]] || return 0
  for (( ; $# > 0; )); do
    copy=$scratch/${1//\//_}
    sed "$2" "$1" >"$copy"
    if cmp -s "$1" "$copy"; then
      echo "$name: the edit no longer applies to $1" >&2
      exit 1
    fi
    replace+="${replace:+,}\"$PWD/$1\":\"$copy\""
    shift 2
  done
  echo "{\"Replace\":{$replace}}" >"$scratch/overlay.json"
  go test -overlay "$scratch/overlay.json" -count=1 ./fuzz -run TestRandomCrashes -crashes 20000 >"$scratch/log" 2>&1 || true
  if grep -q 'replay:' "$scratch/log"; then
    printf 'caught without %s, at seed %s:\n  %s\n' "$name" "$(grep -o -- '-seed [0-9]*' "$scratch/log" | cut -d' ' -f2)" \
      "$(sed -n '2s/^ *[a-z_]*\.go:[0-9]*: //p' "$scratch/log" | cut -c1-130)"
  else
    echo "NOT CAUGHT without $name:"
    tail -n 5 "$scratch/log"
    status=1
  fi
}

no_generation='s/le.PutUint64(both\[8:\], generation)//'

without "the sync before the ACK" segment/append.go 's/err := r.tail.file.Sync()/err := error(nil)/'
without "the sync after uncached writes" segment/append.go 's/r.machine.Start(r.tail.file.Sync)/r.machine.Start(func() error { return nil })/'
without "the second look, past the cache" internal/vfs/read.go 's/return pastCache{file}/return file/'
without "the dropping of stale pages before recovery" segment/recover.go 's/file.Uncache()//'
without "the generation in the checksum" segment/record.go "$no_generation"
without "the generation, and the check that seqs rise" segment/record.go "$no_generation" \
  segment/scan.go 's/ || h.Seq <= sc.before.Seq//'
without "the sync after recovery" segment/recover.go \
  's/r.writeRepaired(file,/r.writeRepaired(unsynced{file},/; $a type unsynced struct{ vfs.File }; func (unsynced) Sync() error { return nil }'
without "the rewrite after recovery" segment/recover.go 's/r.rewriteTail(file, syncedEnd,/r.rewriteTail(file, int64(found.End),/'
without "the sync before a merge's header" segment/merge.go 's/err := w.file.Sync()/err := error(nil)/'
without "the sync of the losses" hub/internal/store/lossfile.go 's/return l.file.Sync()/return nil/'
without "the sync of the acknowledged set" index/acked.go 's/return a.file.Sync()/return nil/'
without "the difference between a failed read and zeros" internal/vfs/read.go 's/if err != nil && !errors.Is(err, io.EOF) {/if err != nil \&\& false {/'
without "the sync before a batch's receipt" hub/commit.go \
  's/^\t\tif err := in.sync(overlap); err != nil {/if c := in.syncing.chunks; len(c) > 0 \&\& c[0].to == nil { (\&unanswered{chunks: c}).answer(); in.syncing.chunks = nil }\n&/'
# A confirmation that could not be looked up takes a chunk that is out for confirmed, which strands it.
without "the redelivery of a chunk whose confirmation failed" hub/confirm.go \
  's/^\t\tr.unreadable = err/&; c.delivery.ForgetID(id)/' hub/internal/delivery/out.go \
  's/^type outChunk struct {/& id ID/; $a func (d *Delivery) ForgetID(id ID) { for _, c := range d.out { if c.id == id { d.remove(c) } } }' \
  hub/internal/delivery/next.go 's/outChunk{seq:/outChunk{id: e.ID, seq:/'
without "the finishing of a loss at the next start" hub/internal/store/discard.go 's/if !d.losses.pair.Uneven {/if true {/'
exit $status
