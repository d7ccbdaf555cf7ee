package view

// dropStep is how many subscriptions leave the index at a time, so that a large workspace's do not hold up publishing.
const dropStep = 500

// erase forgets a workspace. Its subscriptions match nothing from here on, and DropErased takes them out of the index.
func (v *View) erase(workspaceID string) {
	delete(v.lapsed, workspaceID)
	delete(v.changedAt, workspaceID)
	delete(v.large.budgets, workspaceID)
	delete(v.large.waiting, workspaceID)
	v.lapses.Delete(workspaceID)
	if v.active.Count(workspaceID) > 0 {
		v.erased[workspaceID] = true
	}
}

// HasErased reports whether the index has subscriptions of an erased workspace.
func (v *View) HasErased() bool { return len(v.erased) > 0 }

// DropErased takes some of those out.
func (v *View) DropErased() {
	for workspaceID := range v.erased {
		v.drop(workspaceID, dropStep)
		return
	}
}

func (v *View) drop(workspaceID string, limit int) {
	if v.active.RemoveSome(workspaceID, limit); v.active.Count(workspaceID) == 0 {
		delete(v.erased, workspaceID)
	}
}
