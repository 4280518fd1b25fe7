package api

import (
	"net/http"

	"agentfleet/protocol"
)

func spendQuery(r *http.Request) protocol.SpendQuery {
	query := r.URL.Query()
	return protocol.SpendQuery{From: query.Get("from"), To: query.Get("to"), By: protocol.Dimension(query.Get("by"))}
}

func (h handler) spend(w http.ResponseWriter, r *http.Request) error {
	report, err := h.Dispatcher.Spend(r.Context(), spendQuery(r))
	if err != nil {
		return err
	}
	report.Rows = append([]protocol.SpendRow{}, report.Rows...)
	return reply(w, http.StatusOK, report)
}

func (h handler) calls(w http.ResponseWriter, r *http.Request) error {
	return replyPage(w, r, func(page protocol.Page) ([]protocol.Call, error) {
		return h.Dispatcher.Calls(r.Context(), spendQuery(r), page)
	})
}
