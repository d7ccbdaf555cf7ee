package main

import (
	"cmp"
	"fmt"
	"os"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// consoleLogger writes the services' log for a person at a terminal.
func consoleLogger() (*zap.Logger, error) {
	config := zap.NewProductionConfig()
	config.Encoding = "console"
	config.EncoderConfig.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000")
	config.DisableCaller, config.DisableStacktrace = true, true
	if err := config.Level.UnmarshalText([]byte(cmp.Or(os.Getenv("POSTRIDER_LOG_LEVEL"), "warn"))); err != nil {
		return nil, fmt.Errorf("POSTRIDER_LOG_LEVEL: %w", err)
	}
	return config.Build()
}
