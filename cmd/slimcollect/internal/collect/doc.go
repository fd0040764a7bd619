// Package collect mirrors the records of NHSP nodes into one SQLite file.
// It knows the protocol only, and links neither Zenoh nor the hub.
//
// Each node has a goroutine of its own, which makes passes: load a snapshot if
// the node is new, follow its events, then send the confirmations it owes.
// A confirmation is owed, and in the table of that name, from a record's commit until the node answers.
// Three rules hold whenever the process is killed:
//
//   - Rows, the cursor that passes them and the confirmations owed for them
//     commit in one transaction.
//   - No transaction is open while the network is read, and each is a few
//     megabytes at most, so one node never holds up another's writes.
//   - A record is confirmed only while the last version that its node showed
//     is in the database, and only straight after catching up with that node
//     or, on a slimhub, with all that it can read.
//
// Of slimhub it imports only bearer and program. It has no lock: a follower belongs to one
// goroutine, and followers take turns on the database's one connection.
package collect
