// A receiver that applies each event once, however often it arrives. It keeps its data in Postgres.
package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	_ "github.com/lib/pq" // registers the driver

	postrider "github.com/postrider-dev/postrider/sdk/go"
)

const maxBody = 2 << 20

type event struct {
	Type string `json:"type"`
}

type receiver struct {
	db      *sql.DB
	secrets []string
}

func (rc receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	e, err := postrider.Verify[event](body, r.Header, rc.secrets, postrider.Standard)
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	eventID := r.Header.Get("Webhook-Id")
	outcome, err := rc.applyOnce(r.Context(), eventID, e)
	if err != nil {
		log.Print(err)
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	fmt.Println(outcome, eventID)
	w.WriteHeader(http.StatusNoContent)
}

// applyOnce commits the id and the effect together, so a crash leaves both or neither.
func (rc receiver) applyOnce(ctx context.Context, eventID string, e event) (outcome string, err error) {
	tx, err := rc.db.BeginTx(ctx, nil)
	if err != nil {
		return "", err
	}
	defer tx.Rollback()
	inserted, err := tx.ExecContext(ctx, `INSERT INTO seen VALUES ($1) ON CONFLICT DO NOTHING`, eventID)
	if err != nil {
		return "", err
	}
	if rows, err := inserted.RowsAffected(); err != nil || rows == 0 {
		return "duplicate", err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO tally VALUES ($1, 1) ON CONFLICT (type) DO UPDATE SET events = tally.events + 1`, e.Type); err != nil {
		return "", err
	}
	return "applied", tx.Commit()
}

func main() {
	db, err := sql.Open("postgres", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := db.Exec(`
		CREATE TABLE IF NOT EXISTS seen (event_id text PRIMARY KEY);
		CREATE TABLE IF NOT EXISTS tally (type text PRIMARY KEY, events integer NOT NULL)`); err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+cmp.Or(os.Getenv("PORT"), "3000"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening at http://%s\n", listener.Addr())
	secrets := []string{os.Getenv("WEBHOOK_SECRET"), os.Getenv("OLD_WEBHOOK_SECRET")}
	log.Fatal((&http.Server{Handler: receiver{db, secrets}, ReadTimeout: 10 * time.Second}).Serve(listener))
}
