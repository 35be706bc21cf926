package mosquitto

import "strings"

// A scope is what an option belongs to.
type scope int

const (
	ofBroker   scope = iota
	ofListener       // the one above it in its file
	ofSecurity       // the broker's, or with per_listener_settings a listener's
	ofBridge
)

// An option is one of mosquitto.conf. One with neither loss nor refusal is
// carried over, as far as its value allows.
type option struct {
	scope    scope
	loss     string // why it is left behind
	harmless string // the value with which nothing is lost
	refusal  string // why leaving it behind could grant more
}

const (
	noPlugins = "a plugin may refuse clients and topics that the files allow, and Attesa has none; " +
		"put its rules in password_file and acl_file, and remove this"
	noTuning = "not carried over; Attesa has no such setting"
)

var options = byName(map[string]option{
	"include_dir listener connection port bind_address per_listener_settings":                          {},
	"persistence persistence_location persistent_client_expiration max_packet_size message_size_limit": {},
	"allow_anonymous password_file acl_file":                                                           {scope: ofSecurity},
	"protocol certfile keyfile cafile capath require_certificate use_identity_as_username psk_hint crlfile": {
		scope: ofListener,
	},
	"use_subject_as_username use_username_as_clientid max_connections mount_point bind_interface": {scope: ofListener},
	"listener_allow_anonymous": {scope: ofListener},

	"address addresses topic remote_clientid clientid remote_username username remote_password password": {
		scope: ofBridge,
	},
	"bridge_cafile bridge_capath bridge_certfile bridge_keyfile bridge_tls_use_os_certs bridge_psk": {scope: ofBridge},

	"plugin auth_plugin global_plugin plugin_load plugin_use": {refusal: noPlugins},
	"clientid_prefixes": {refusal: "Attesa admits any client id; keep clients out with password_file, and remove this"},
	"enable_proxy_protocol": {
		refusal: "Attesa does not speak the PROXY protocol; turn it off in the proxy, and remove this",
	},

	"log_dest log_facility log_timestamp log_timestamp_format websockets_log_level": {
		loss: "not carried over; Attesa logs to standard error",
	},
	"log_type connection_messages": {loss: "not carried over; see log.level"},
	"user pid_file":                {loss: "not carried over; that is for the service manager"},
	"autosave_interval autosave_on_changes persistence_file": {
		loss: "not needed; Attesa writes each change before it acknowledges it (see data_sync)",
	},
	"max_queued_messages max_queued_bytes": {
		loss: "not carried over; see limits.max_queued_bytes_per_client and limits.max_stored_bytes_per_client",
	},
	"max_inflight_messages max_inflight_bytes": {
		loss: "not carried over; a client has up to 1,024 messages unacknowledged, or its Receive Maximum",
	},
	"memory_limit": {loss: "not carried over; see limits.memory", harmless: "0"},
	"global_max_clients global_max_connections": {
		loss:     "not carried over; see limits.max_sessions and limits.max_connections",
		harmless: "-1",
	},
	"set_tcp_nodelay":            {loss: "it is always on", harmless: "true"},
	"retain_available":           {loss: "retained messages are always available", harmless: "true"},
	"allow_zero_length_clientid": {loss: "a client with no id is always given one", harmless: "true"},
	"max_qos":                    {loss: "every QoS is available", harmless: "2"},
	"queue_qos0_messages":        {loss: "an offline session keeps messages at QoS 1 and 2 only", harmless: "false"},
	"upgrade_outgoing_qos":       {loss: "a message is never delivered above its publisher's QoS", harmless: "false"},
	"check_retain_source":        {loss: "a retained message stays when its publisher loses the grant", harmless: "false"},
	"socket_domain":              {loss: "not carried over; an address without a host takes IPv4 and IPv6"},
	"tls_version ciphers ciphers_tls1.3 dhparamfile": {
		loss: "not carried over; Attesa speaks TLS 1.2 and 1.3, with Go's ciphers",
	},
	"tls_engine tls_engine_kpass_sha1 tls_keyform": {loss: "not carried over; a key must be an unencrypted PEM file"},
	"psk_file":          {loss: "Attesa has no TLS-PSK; give these clients passwords or certificates"},
	"http_dir":          {loss: "Attesa serves no files"},
	"websockets_origin": {loss: "not carried over; list it under the listener's websocket.origins"},

	"allow_duplicate_messages auth_plugin_deny_special_chars auto_id_prefix max_keepalive max_topic_alias sys_interval": {loss: noTuning},
	"websockets_headers_size store_clean_interval retry_interval max_topic_alias_broker packet_buffer_size":             {loss: noTuning},
	"accept_protocol_versions enable_control_api listener_auto_id_prefix retain_expiry_interval":                        {loss: noTuning},

	"cleansession local_cleansession": {
		scope:    ofBridge,
		loss:     "a bridge always keeps its session and its queue",
		harmless: "false",
	},
	"start_type": {
		scope:    ofBridge,
		loss:     "a bridge always connects, and connects again by itself",
		harmless: "automatic",
	},
	"try_private":             {scope: ofBridge, loss: "a bridge always tries this first", harmless: "true"},
	"bridge_protocol_version": {scope: ofBridge, loss: "a bridge speaks MQTT 3.1.1", harmless: "mqttv311"},
	"bridge_insecure": {
		scope:    ofBridge,
		loss:     "the far broker's certificate must name the host in the URL",
		harmless: "false",
	},
	"bridge_outgoing_retain": {scope: ofBridge, loss: "a bridge always keeps the retain flag", harmless: "true"},
	"bridge_require_ocsp":    {scope: ofBridge, loss: "Attesa checks no revocation", harmless: "false"},

	"notifications notifications_local_only notification_topic": {
		scope:    ofBridge,
		loss:     `not carried over; "attesa status" and the metrics show a bridge's state`,
		harmless: "false",
	},
	"local_clientid local_username local_password": {
		scope: ofBridge,
		loss:  "not needed; send and receive alone say what crosses",
	},

	"bridge_alpn bridge_attempt_unsubscribe bridge_bind_address bridge_identity bridge_max_packet_size bridge_tls_version": {scope: ofBridge,
		loss: noTuning},
	"idle_timeout keepalive_interval restart_timeout round_robin threshold": {scope: ofBridge, loss: noTuning},
})

func byName(groups map[string]option) map[string]option {
	all := map[string]option{}
	for names, o := range groups {
		for name := range strings.FieldsSeq(names) {
			all[name] = o
		}
	}
	return all
}
