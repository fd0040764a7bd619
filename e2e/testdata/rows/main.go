// Rows prints a node's live rows in a collector's database, as a JSON object by id. It is a program
// of its own so that the tests need not compile SQLite for the race detector, which takes minutes.
//
//	rows DATABASE NODE
package main

import (
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "modernc.org/sqlite"
)

func main() {
	db, err := sql.Open("sqlite", "file:"+os.Args[1]+"?mode=ro&_pragma=busy_timeout(30000)") // a collector may be recovering it
	if err != nil {
		log.Fatal(err)
	}
	var rows string
	query := `SELECT json_group_object(record_id, CAST(data AS TEXT)) FROM records WHERE node_id = ? AND NOT deleted`
	if err := db.QueryRow(query, os.Args[2]).Scan(&rows); err != nil {
		log.Fatal(err)
	}
	fmt.Println(rows)
}
