package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/search"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// pageLength is how many rows a list, or one branch of the tree, shows at a time.
const pageLength = 50

// A viewRequest says what the page has open.
type viewRequest struct {
	Tab    string
	Search string
	Page   int             // from 0
	Folds  map[string]fold // of the tree's branches, by path
	Only   string          // of the clients: "offline", "queued" or "refused"
	Client *clientName     // whose row is open
	Topic  string          // likewise
}

// A view has the counts of every tab, and the rows of one.
type view struct {
	Pending       int           `json:"pending"`
	Kept          int           `json:"kept"`
	Shared        int           `json:"shared"`           // locks and queues
	Topics        *int          `json:"topics,omitempty"` // counted only while their tab is open
	RefusedLogins int           `json:"refused_logins"`
	Clients       *int          `json:"clients,omitempty"` // nil upstream
	Bridges       []wire.Bridge `json:"bridges,omitempty"`

	Found      int            `json:"found"` // by the search, in the open tab
	Paging     paging         `json:"paging"`
	Entries    []entry        `json:"entries,omitempty"`
	KeptRows   []keptRow      `json:"kept_rows,omitempty"`
	ClientRows []wire.Client  `json:"client_rows,omitempty"`
	Refusals   []wire.Refusal `json:"refusals,omitempty"`
	SharedRows []*wire.Shared `json:"shared_rows,omitempty"`
	Client     *clientDetails `json:"client,omitempty"`
	Topic      *topicDetails  `json:"topic,omitempty"`

	Now  time.Time    `json:"now"`  // since the browser's clock may differ
	Took wire.Seconds `json:"took"` // by which the page paces itself
}

// A paging says which rows are shown: From and up, but not To.
type paging struct {
	Page  int `json:"page"`
	From  int `json:"from"`
	To    int `json:"to"`
	Total int `json:"total"`
}

// pagingOf takes a page that no longer exists for the last.
func pagingOf(page, total int) paging {
	page = max(0, min(page, (total-1)/pageLength))
	return paging{page, page * pageLength, min(total, (page+1)*pageLength), total}
}

// within returns which are shown of n rows that stand after some others.
func (p paging) within(others, n int) (from, to int) {
	return min(max(p.From-others, 0), n), min(max(p.To-others, 0), n)
}

type keptRow struct {
	wire.Outcome
	Ref  wire.Ref     `json:"ref"`
	Left wire.Seconds `json:"left"` // until it expires
}

func (s *Server) consoleView(x *exchange) {
	var r viewRequest
	if x.decode(&r) {
		began := time.Now()
		v := s.view(x, &r)
		v.Now, v.Took = time.Now(), wire.InSeconds(time.Since(began))
		x.done("", v)
	}
}

func (s *Server) view(x *exchange, r *viewRequest) view {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	viewer, wanted := s.waiter.Inspect(x.user), search.New(r.Search)
	survey := viewer.Survey(x.Context(), wanted)
	v := view{Pending: survey.Pending, Kept: survey.Kept, Shared: survey.Shared}
	var refusals []wire.Refusal
	if s.roster != nil {
		roster := s.roster.Clients(x.user, wire.Clients{Limit: 1})
		v.Clients, v.Bridges = &roster.Total, roster.Bridges
		refusals = s.refusals(x)
		v.RefusedLogins = countLogins(refusals)
	}
	switch r.Tab {
	case "waits":
		t := tree{folds: r.Folds, describe: func(f wire.Found) (entry, bool) {
			wait, ok := viewer.Pending(f.Ref)
			return entry{Ref: f.Ref, Place: f.Place, Wait: wire.JSON(wait)}, ok
		}}
		v.Found = len(survey.FoundPending)
		v.Entries, v.Paging = t.page(survey.FoundPending, wanted, r.Page)
	case "topics":
		s.addTopics(x, r, wanted, &v)
	case "locks":
		v.Found = len(survey.FoundShared)
		v.Paging = pagingOf(r.Page, v.Found)
		v.SharedRows = survey.FoundShared[v.Paging.From:v.Paging.To]
	case "uncollected":
		v.KeptRows, v.Paging = s.keptRows(x, survey.FoundKept, r.Page)
		v.Found = v.Paging.Total
	case "clients":
		if s.roster != nil {
			s.addClients(x, r, wanted, refusals, &v)
		}
	}
	return v
}

func (s *Server) keptRows(x *exchange, found []wire.Found, page int) (rows []keptRow, p paging) {
	slices.SortFunc(found, func(a, b wire.Found) int {
		return cmp.Or(wire.ExactFirst(a.Exact, b.Exact), a.Compare(b.Ref))
	})
	p = pagingOf(page, len(found))
	viewer := s.waiter.Inspect(x.user)
	for _, f := range found[p.From:p.To] {
		if outcome, ok := viewer.Kept(f.Ref); ok {
			rows = append(rows, keptRow{outcome, f.Ref, wire.InSeconds(f.Left)})
		}
	}
	return rows, p
}
