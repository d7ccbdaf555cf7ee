package bench

import (
	"context"
	"database/sql"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"

	"github.com/lib/pq"

	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/dev"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

// harness is the Postrider under measurement, with the receivers that one scenario has started.
type harness struct {
	Options
	topology   topology
	dir        string
	deployment deployment
	operator   *client.Client
	// postgres is for reading Postgres's own statistics.
	postgres  *sql.DB
	receivers []*receiver.Receiver
	brokers   []*broker
	outbox    *outbox
}

// open starts Postrider on new data. Call close even if it fails.
func (h *harness) open(ctx context.Context) (err error) {
	if h.dir, err = os.MkdirTemp("", "postrider-bench-"); err != nil {
		return err
	}
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Certificate[0]})
	if err := os.WriteFile(h.rootFile(), root, 0o600); err != nil {
		return err
	}
	return h.start(ctx)
}

func (h *harness) rootFile() string { return filepath.Join(h.dir, "receivers.pem") }

// start runs Postrider on the harness's data. Its address is new each time.
func (h *harness) start(ctx context.Context) error {
	err := h.deployment.start(ctx, h.topology, dev.Launch{
		Binary: h.Binary, Dir: h.dir, Environ: []string{"POSTRIDER_RECEIVER_CA_FILE=" + h.rootFile(), "POSTRIDER_LOG_LEVEL=warn"}, Log: h.Progress,
	})
	if err != nil {
		return err
	}
	connector, err := pq.NewConnector(h.deployment.postgresURL)
	if err != nil {
		return err
	}
	h.operator, h.postgres = client.New(h.deployment.url, h.deployment.operatorKey), sql.OpenDB(connector)
	return nil
}

func (h *harness) stop() (err error) {
	if h.operator != nil {
		h.operator.Close()
		err = h.postgres.Close()
	}
	return errors.Join(err, h.deployment.stop())
}

// close ends the receivers first, or stopping would wait for those that hang.
func (h *harness) close() error {
	var errs []error
	for _, endpoint := range h.receivers {
		errs = append(errs, endpoint.Close())
	}
	if h.outbox != nil {
		errs = append(errs, h.outbox.stop())
	}
	errs = append(errs, h.stop())
	for _, b := range h.brokers {
		errs = append(errs, b.stop())
	}
	return errors.Join(append(errs, os.RemoveAll(h.dir))...)
}

// listen starts a receiver that lasts as long as the harness.
func (h *harness) listen(secure bool) (*receiver.Receiver, error) {
	listen := receiver.Listen
	if secure {
		listen = receiver.ListenTLS
	}
	endpoint, err := listen()
	if err == nil {
		h.receivers = append(h.receivers, endpoint)
	}
	return endpoint, err
}
