//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/postrider-dev/postrider/internal/localstore"
	"github.com/postrider-dev/postrider/tools/e2e/fleet"
	"github.com/postrider-dev/postrider/tools/internal/stack"
)

const (
	briefly = 2 * time.Second
	// forLong outlasts a claim's lease, an outbox lease and the statement timeout.
	forLong = 28 * time.Second

	postgresPart = "postgres"
	redisPart    = "redis"
	everyService = "services"
)

// kind is a kind of fault. It breaks one part of the fleet, calls meanwhile, and puts the part back. It helps no service to recover.
type kind struct {
	name string
	// part is a service, postgresPart, redisPart or everyService. It has one fault at a time.
	part  string
	lasts time.Duration
	// mayRepeat marks a fault that can come between a request and its record.
	mayRepeat bool
	inject    func(f *system, luck *rand.Rand, meanwhile func()) error
}

func kinds() []kind {
	all := []kind{
		{"rolling restart", everyService, 0, false, (*system).rollingRestart},
		{"Postgres restarted", postgresPart, briefly, true, restartPostgres(syscall.SIGINT)},
		{"Postgres crashed", postgresPart, briefly, true, restartPostgres(syscall.SIGQUIT)},
		{"Postgres cut in mid-commit", postgresPart, briefly, true, (*system).loseCommits},
		{"Postgres stalled", postgresPart, forLong, true, (*system).stallPostgres},
		{"Postgres's disk refuses writes", postgresPart, briefly, true, (*system).refuseWrites},
		{"Redis flushed", redisPart, 0, false, (*system).flushRedis},
		{"Redis restarted empty", redisPart, 0, false, (*system).restartRedis},
		{"Redis down", redisPart, 3 * briefly, false, (*system).restartRedis},
		{"Redis restored to an old state", redisPart, briefly, false, (*system).rewindRedis},
		{"Redis loses a member", redisPart, 0, false, (*system).removeMember},
		{"Redis out of memory", redisPart, briefly, false, (*system).fillRedis},
	}
	for _, service := range fleet.Services {
		sends := service == stack.Dispatcher
		all = append(all,
			kind{service + " killed", service, briefly / 2, sends, killOne(service)},
			kind{service + " frozen", service, forLong, sends, freezeOne(service)})
	}
	return all
}

func killOne(service string) func(*system, *rand.Rand, func()) error {
	return func(f *system, luck *rand.Rand, meanwhile func()) error {
		victim := f.Of(service)[luck.IntN(2)]
		err := victim.Kill()
		meanwhile()
		return errors.Join(err, victim.Start(), victim.AwaitListening())
	}
}

func freezeOne(service string) func(*system, *rand.Rand, func()) error {
	return func(f *system, luck *rand.Rand, meanwhile func()) error {
		victim := f.Of(service)[luck.IntN(2)]
		err := victim.Signal(syscall.SIGSTOP)
		meanwhile()
		return errors.Join(err, victim.Signal(syscall.SIGCONT))
	}
}

func (f *system) rollingRestart(*rand.Rand, func()) error {
	for _, r := range f.Replicas {
		if err := errors.Join(r.Stop(), r.Start(), r.AwaitListening()); err != nil {
			return err
		}
	}
	return nil
}

func restartPostgres(signal syscall.Signal) func(*system, *rand.Rand, func()) error {
	return func(f *system, _ *rand.Rand, meanwhile func()) error {
		if err := syscall.Kill(f.Postgres.PID(), signal); err != nil {
			return err
		}
		<-f.Postgres.Done()
		f.postgresProxy.pointAt("")
		meanwhile()
		return f.revivePostgres()
	}
}

func (f *system) revivePostgres() error {
	_ = f.Postgres.Stop() // it reports the crash
	server, err := localstore.StartPostgres(context.Background(), f.Dir)
	if err == nil {
		f.Postgres = server
		f.postgresProxy.pointAt(server.URL)
	}
	return err
}

func (f *system) loseCommits(_ *rand.Rand, meanwhile func()) error {
	f.postgresProxy.losing.Store(true)
	meanwhile()
	f.postgresProxy.losing.Store(false)
	return nil
}

func (f *system) stallPostgres(_ *rand.Rand, meanwhile func()) error {
	f.postgresProxy.flow.Lock()
	defer f.postgresProxy.flow.Unlock()
	meanwhile()
	return nil
}

// refuseWrites has the kernel fail every write that Postgres makes to a file. Postgres panics at its next commit.
func (f *system) refuseWrites(_ *rand.Rand, meanwhile func()) error {
	postmaster := &process.Process{Pid: int32(f.Postgres.PID())}
	if err := forbidWrites(postmaster); err != nil {
		return fmt.Errorf("limit Postgres's files: %w", err)
	}
	backends, err := postmaster.Children()
	for _, backend := range backends {
		_ = forbidWrites(backend) // it may have ended
	}
	meanwhile()
	f.postgresProxy.pointAt("")
	return errors.Join(err, f.revivePostgres())
}

// forbidWrites acts as the process's owner, since root in a container may not limit another user's.
func forbidWrites(target *process.Process) error {
	owner, err := os.Stat(fmt.Sprint("/proc/", target.Pid))
	if err != nil {
		return err
	}
	limit := exec.Command("prlimit", "--fsize=0", fmt.Sprint("--pid=", target.Pid))
	if ids := owner.Sys().(*syscall.Stat_t); os.Geteuid() == 0 {
		limit.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ids.Uid, Gid: ids.Gid}}
	}
	return limit.Run()
}

func (f *system) flushRedis(*rand.Rand, func()) error {
	return f.redisClient.FlushAll(context.Background()).Err()
}

func (f *system) restartRedis(_ *rand.Rand, meanwhile func()) error {
	f.redisProxy.pointAt("")
	if err := f.Redis.Stop(); err != nil {
		return err
	}
	meanwhile()
	server, err := localstore.StartRedis(context.Background(), f.Dir)
	if err == nil {
		f.Redis = server
		f.redisProxy.pointAt(server.URL)
	}
	return err
}

const dumpAll = `
local dump = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  for _, word in ipairs({ key, tostring(math.max(redis.call('PTTL', key), 0)), redis.call('DUMP', key) }) do dump[#dump + 1] = word end
end
return dump`

func (f *system) rewindRedis(_ *rand.Rand, meanwhile func()) error {
	ctx := context.Background()
	dump, err := f.redisClient.Eval(ctx, dumpAll, nil).StringSlice()
	if err != nil {
		return err
	}
	meanwhile()
	_, err = f.redisClient.TxPipelined(ctx, func(all redis.Pipeliner) error {
		all.FlushAll(ctx)
		for i := 0; i < len(dump); i += 3 {
			all.Do(ctx, "RESTORE", dump[i], dump[i+1], dump[i+2])
		}
		return nil
	})
	return err
}

// removeMember waits for a sorted set to take a member from: under load there soon is one.
func (f *system) removeMember(luck *rand.Rand, _ func()) error {
	ctx := context.Background()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		sets, _, err := f.redisClient.ScanType(ctx, 0, "*", 10_000, "zset").Result()
		if err != nil {
			return err
		}
		if len(sets) > 0 && len(f.redisClient.ZPopMin(ctx, sets[luck.IntN(len(sets))]).Val()) > 0 {
			return nil
		}
	}
	return errors.New("the schedule stayed empty")
}

func (f *system) fillRedis(_ *rand.Rand, meanwhile func()) error {
	err := f.redisClient.ConfigSet(context.Background(), "maxmemory", "1").Err()
	meanwhile()
	return errors.Join(err, f.redisClient.ConfigSet(context.Background(), "maxmemory", "0").Err())
}
