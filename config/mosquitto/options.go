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

// synonyms are the other names of options.
var synonyms = map[string]string{"maximum_qos": "max_qos", "retained_persistence": "persistence"}

// A group is options that are treated alike.
type group struct {
	names string
	option
}

func carried(s scope, names string) group { return group{names, option{scope: s}} }

func refused(names, why string) group { return group{names, option{refusal: why}} }

func lost(s scope, names, why string) group { return group{names, option{scope: s, loss: why}} }

func (g group) unless(harmless string) group {
	g.harmless = harmless
	return g
}

var options = byName(
	carried(ofBroker, `include_dir listener connection port bind_address per_listener_settings
		persistence persistence_location persistence_file persistent_client_expiration
		max_packet_size message_size_limit`),
	carried(ofSecurity, "allow_anonymous password_file acl_file"),
	carried(ofListener, `protocol certfile keyfile cafile capath psk_hint crlfile require_certificate
		use_identity_as_username use_subject_as_username use_username_as_clientid
		max_connections mount_point bind_interface listener_allow_anonymous`),
	carried(ofBridge, `address addresses topic remote_clientid clientid local_clientid keepalive_interval
		remote_username username remote_password password
		notifications notifications_local_only notification_topic
		bridge_cafile bridge_capath bridge_certfile bridge_keyfile bridge_tls_use_os_certs bridge_psk bridge_alpn`),

	refused("clientid_prefixes", "Attesa admits any client id; keep clients out with password_file, and remove this"),
	refused("enable_proxy_protocol",
		"Attesa does not speak the PROXY protocol; turn it off in the proxy, and remove this"),

	lost(ofBroker, "log_dest log_facility log_timestamp log_timestamp_format websockets_log_level",
		"not carried over; Attesa logs to standard error"),
	lost(ofBroker, "log_type connection_messages", "not carried over; see log.level"),
	lost(ofBroker, "user pid_file", "not carried over; that is for the service manager"),
	lost(ofBroker, "autosave_interval autosave_on_changes",
		"not needed; Attesa writes each change before it acknowledges it (see data_sync)"),
	lost(ofBroker, "max_queued_messages max_queued_bytes",
		"not carried over; see limits.max_queued_bytes_per_client and limits.max_stored_bytes_per_client"),
	lost(ofBroker, "max_inflight_messages max_inflight_bytes",
		"not carried over; a client has up to 1,024 messages unacknowledged, or its Receive Maximum"),
	lost(ofBroker, "memory_limit", "not carried over; see limits.memory").unless("0"),
	lost(ofBroker, "global_max_clients global_max_connections",
		"not carried over; see limits.max_sessions and limits.max_connections").unless("-1"),
	lost(ofBroker, "set_tcp_nodelay", "it is always on").unless("true"),
	lost(ofBroker, "retain_available", "retained messages are always available").unless("true"),
	lost(ofBroker, "allow_zero_length_clientid", "a client with no id is always given one").unless("true"),
	lost(ofBroker, "max_qos", "every QoS is available").unless("2"),
	lost(ofBroker, "queue_qos0_messages", "an offline session keeps messages at QoS 1 and 2 only").unless("false"),
	lost(ofBroker, "upgrade_outgoing_qos", "a message is never delivered above its publisher's QoS").unless("false"),
	lost(ofBroker, "check_retain_source",
		"a retained message stays when its publisher loses the grant").unless("false"),
	lost(ofBroker, "socket_domain", "not carried over; an address without a host takes IPv4 and IPv6"),
	lost(ofBroker, "tls_version ciphers ciphers_tls1.3 dhparamfile",
		"not carried over; Attesa speaks TLS 1.2 and 1.3, with Go's ciphers, or more with tls.legacy_ciphers"),
	lost(ofBroker, "tls_engine tls_engine_kpass_sha1 tls_keyform",
		"not carried over; a key must be an unencrypted PEM file"),
	lost(ofBroker, "disable_client_cert_date_checks", "a client's expired certificate is refused").unless("false"),
	lost(ofBroker, "psk_file", "Attesa has no TLS-PSK; give these clients passwords or certificates"),
	lost(ofBroker, "http_dir", "Attesa serves no files"),
	lost(ofBroker, "websockets_origin", "not carried over; list it under the listener's websocket.origins"),
	lost(ofBroker, `allow_duplicate_messages auth_plugin_deny_special_chars auto_id_prefix max_keepalive
		max_topic_alias sys_interval websockets_headers_size store_clean_interval retry_interval
		max_topic_alias_broker packet_buffer_size accept_protocol_versions enable_control_api
		listener_auto_id_prefix retain_expiry_interval`, noTuning),

	lost(ofBridge, "cleansession local_cleansession",
		"a bridge always keeps its session and its queue").unless("false"),
	lost(ofBridge, "start_type", "a bridge always connects, and connects again by itself").unless("automatic"),
	lost(ofBridge, "try_private", "a bridge chooses by itself "+
		"how to keep its messages from coming back").unless("true"),
	lost(ofBridge, "bridge_protocol_version",
		"a bridge speaks MQTT 5 where the far broker does, and otherwise 3.1.1").unless("mqttv50"),
	lost(ofBridge, "bridge_insecure", "the far broker's certificate must name the host in the URL; "+
		"if it has another name, give that as tls.server_name").unless("false"),
	lost(ofBridge, "bridge_outgoing_retain",
		"a bridge keeps the retain flag, unless the far broker says that it has none").unless("true"),
	lost(ofBridge, "bridge_require_ocsp", "Attesa checks no revocation").unless("false"),
	lost(ofBridge, "local_username local_password", "not needed; send and receive alone say what crosses"),
	lost(ofBridge, "bridge_tls_version bridge_ciphers bridge_ciphers_tls1.3",
		"not carried over; a bridge speaks TLS 1.2 and 1.3, with Go's ciphers"),
	lost(ofBridge, `bridge_attempt_unsubscribe bridge_bind_address bridge_identity bridge_max_packet_size
		bridge_session_expiry_interval bridge_receive_maximum bridge_tcp_keepalive bridge_tcp_user_timeout
		bridge_max_topic_alias bridge_reload_type idle_timeout restart_timeout round_robin threshold`, noTuning),
)

func byName(groups ...group) map[string]option {
	all := map[string]option{}
	for _, g := range groups {
		for name := range strings.FieldsSeq(g.names) {
			all[name] = g.option
		}
	}
	return all
}
