package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
)

// etcd syncs every change by default. Its lock service is reached through its JSON gateway.
var etcdSynced = syncedClients{prepare: prepareEtcd, contender: connectEtcd}

func prepareEtcd(dir string, _ *keyPair) (args []string, address string, err error) {
	addresses, err := freeAddresses(2)
	if err != nil {
		return nil, "", err
	}
	clients, peers := "http://"+addresses[0].String(), "http://"+addresses[1].String()
	return []string{
		"--data-dir", filepath.Join(dir, "data"),
		"--listen-client-urls", clients,
		"--advertise-client-urls", clients,
		"--listen-peer-urls", peers,
		"--initial-advertise-peer-urls", peers,
		"--initial-cluster", "default=" + peers,
	}, addresses[0].String(), nil
}

// An etcdClient has one lease, under which it takes the lock each time.
type etcdClient struct {
	trial *trial
	http  *http.Client
	lease string
	key   []byte // of the hold in hand
}

// An etcdMessage has the fields of the requests and answers that are used.
type etcdMessage struct {
	TTL    string `json:"TTL,omitempty"`
	ID     string `json:"ID,omitempty"`
	Name   []byte `json:"name,omitempty"`
	Lease  string `json:"lease,omitempty"`
	Key    []byte `json:"key,omitempty"`
	Header struct {
		Revision int64 `json:"revision,string"`
	} `json:"header,omitzero"`
}

func connectEtcd(t *trial) (contender, error) {
	c := &etcdClient{trial: t, http: &http.Client{Transport: new(http.Transport)}}
	answer, err := c.call("lease/grant", etcdMessage{TTL: "3600"})
	c.lease = answer.ID
	return c, err
}

func (c *etcdClient) call(path string, request etcdMessage) (answer etcdMessage, err error) {
	body, _ := json.Marshal(request) // none of its fields can fail
	url := "http://" + c.trial.process.address + "/v3/" + path
	post, err := http.NewRequestWithContext(c.trial.ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := c.http.Do(post)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	switch {
	case err != nil:
		return answer, err
	case response.StatusCode != http.StatusOK:
		return answer, fmt.Errorf("%s was answered with %#q", path, body)
	}
	err = json.Unmarshal(body, &answer)
	return answer, err
}

// lock returns the revision at which the lock was found free.
func (c *etcdClient) lock() (int64, error) {
	answer, err := c.call("lock/lock", etcdMessage{Name: []byte("bench"), Lease: c.lease})
	c.key = answer.Key
	return answer.Header.Revision, err
}

func (c *etcdClient) unlock() error {
	_, err := c.call("lock/unlock", etcdMessage{Key: c.key})
	return err
}
