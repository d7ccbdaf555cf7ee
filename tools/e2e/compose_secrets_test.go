package e2e_test

import (
	"slices"
	"testing"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/stretchr/testify/assert"
)

func TestComposeMountsTheFileOfEachSecretInPlaceOfItsValue(t *testing.T) {
	t.Parallel()
	for _, secret := range []string{
		"POSTGRES_URL", "REDIS_URL", "SERVICE_TOKEN", "SECOND_SERVICE_TOKEN", "OPERATOR_KEY", "SECOND_OPERATOR_KEY", "ENCRYPTION_KEYS", "SMTP_URL", "PROXY_URL",
	} {
		variable := "POSTRIDER_" + secret
		for name, service := range loadComposeWith(t, []string{"deploy/compose-no-defaults.yml"}, []string{variable + "_FILE=/chosen"}).Services {
			_, reads := service.Environment[variable]
			settings := service.Environment.ToMapping()
			assert.Empty(t, settings[variable], "%s of %s", variable, name)
			assert.Equal(t, reads, slices.ContainsFunc(service.Volumes, func(v types.ServiceVolumeConfig) bool {
				return v.Source == "/chosen" && v.Target == settings[variable+"_FILE"] && v.ReadOnly
			}), "whether %s has the file of %s", name, variable)
		}
	}
}

func TestComposeTakesABlankSecretForItsDefault(t *testing.T) {
	t.Parallel()
	blank := loadCompose(t, "POSTRIDER_POSTGRES_URL=", "POSTRIDER_REDIS_URL=", "POSTRIDER_SERVICE_TOKEN=", "POSTRIDER_OPERATOR_KEY=", "POSTRIDER_ENCRYPTION_KEYS=")
	for name, service := range loadCompose(t).Services {
		assert.Equal(t, service.Environment, blank.Services[name].Environment, name)
	}
}
