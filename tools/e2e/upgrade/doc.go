// Package upgrade checks that the working tree can take over from each commit in releases.txt.
// Its tests need Linux and the git history. docs/reliability.md says what they do.
package upgrade
