package paging_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/paging"
)

func itself(key int64) int64 { return key }

func TestALimitIsFromOneToAHundred(t *testing.T) {
	t.Parallel()
	for limit, valid := range map[int32]bool{-1: false, 0: false, 1: true, 100: true, 101: false} {
		page, err := paging.Parse(&limit, "", paging.DefaultLimit)
		if valid {
			assert.Equal(t, paging.Page{Before: math.MaxInt64, Limit: int(limit)}, page)
		} else {
			assert.Equal(t, fault.Invalid("limit: must be from 1 to 100"), err)
		}
	}
}

func TestAnOffsetIsEmptyZeroOrACursor(t *testing.T) {
	t.Parallel()
	for _, start := range []string{"", "0"} {
		page, err := paging.Parse(nil, start, 7)
		require.NoError(t, err)
		assert.Equal(t, paging.Page{Before: math.MaxInt64, Limit: 7}, page)
	}
	for _, bad := range []string{"25", "-1", "null", "AAAAAAAAAAE=", "gAAAAAAAAAA", "AAAAAAAAAAAA"} {
		_, err := paging.Parse(nil, bad, 7)
		assert.ErrorContains(t, err, "offset:", bad)
	}
}

func TestPagesNeitherSkipNorRepeatWhileRowsAreAdded(t *testing.T) {
	t.Parallel()
	var seen [][]int64
	newest := int64(6)
	for offset := new(""); offset != nil; newest++ {
		page, err := paging.Parse(nil, *offset, 3)
		require.NoError(t, err)
		var rows []int64
		for key := min(newest, page.Before-1); key > 0 && len(rows) < page.Fetch(); key-- {
			rows = append(rows, key)
		}
		rows, offset = paging.Cut(page, rows, itself)
		seen = append(seen, rows)
	}
	assert.Equal(t, [][]int64{{6, 5, 4}, {3, 2, 1}}, seen)
}

func FuzzCursor(f *testing.F) {
	f.Add("AAAAAAAAAAE", int64(1))
	f.Add("\x00\xff", int64(math.MaxInt64))
	f.Add("__________8", int64(0))
	f.Fuzz(func(t *testing.T, offset string, key int64) {
		if page, err := paging.Parse(nil, offset, 1); err != nil {
			require.Equal(t, fault.Invalid("offset: must be the next_offset of an earlier page"), err)
		} else {
			require.GreaterOrEqual(t, page.Before, int64(0))
		}

		key &= math.MaxInt64
		_, next := paging.Cut(paging.Page{Limit: 1}, []int64{key, 0}, itself)
		page, err := paging.Parse(nil, *next, 1)
		require.NoError(t, err)
		require.Equal(t, key, page.Before)
	})
}
