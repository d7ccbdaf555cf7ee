package bench

import (
	"context"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"

	"github.com/postrider-dev/postrider/tools/internal/client"
	"github.com/postrider-dev/postrider/tools/internal/dev"
	"github.com/postrider-dev/postrider/tools/internal/receiver"
)

// rig is the Postrider under measurement, with the receivers that one scenario has started.
type rig struct {
	Options
	separate  bool
	dir       string
	dev       *dev.Child
	operator  *client.Client
	receivers []*receiver.Receiver
}

// open starts Postrider on new data. Call close even if it fails.
func (r *rig) open(ctx context.Context) (err error) {
	if r.dir, err = os.MkdirTemp("", "postrider-bench-"); err != nil {
		return err
	}
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Certificate[0]})
	if err := os.WriteFile(r.rootFile(), root, 0o600); err != nil {
		return err
	}
	return r.start(ctx)
}

func (r *rig) rootFile() string { return filepath.Join(r.dir, "receivers.pem") }

// start runs Postrider on the rig's data. Its address is new each time.
func (r *rig) start(ctx context.Context) error {
	child, err := dev.Spawn(ctx, dev.Launch{
		Binary: r.Binary, Dir: r.dir, Separate: r.separate, Environ: []string{"POSTRIDER_RECEIVER_CA_FILE=" + r.rootFile(), "POSTRIDER_LOG_LEVEL=warn"}, Log: r.Progress,
	})
	if err != nil {
		return err
	}
	r.dev, r.operator = child, client.New(child.URL, child.OperatorKey)
	return nil
}

func (r *rig) stop() error {
	if r.dev == nil {
		return nil
	}
	r.operator.Close()
	return r.dev.Stop()
}

// close ends the receivers first, or stopping would wait for those that hang.
func (r *rig) close() error {
	var errs []error
	for _, endpoint := range r.receivers {
		errs = append(errs, endpoint.Close())
	}
	return errors.Join(append(errs, r.stop(), os.RemoveAll(r.dir))...)
}

// listen starts a receiver that lasts as long as the rig.
func (r *rig) listen(secure bool) (*receiver.Receiver, error) {
	listen := receiver.Listen
	if secure {
		listen = receiver.ListenTLS
	}
	endpoint, err := listen()
	if err == nil {
		r.receivers = append(r.receivers, endpoint)
	}
	return endpoint, err
}
