//! Which of the URLs that a platform hands back may be followed.

use reqwest::Url;

pub struct Hosts {
    domains: &'static [&'static str],
    /// The server that stands in for the platform. It replaces the platform's domains.
    stand_in: Option<Url>,
}

impl Hosts {
    pub fn new(domains: &'static [&'static str], api_url: Option<&str>) -> Self {
        Self { domains, stand_in: api_url.and_then(|url| Url::parse(url).ok()) }
    }

    pub fn trusts(&self, url: &Url) -> bool {
        let Some(host) = url.host_str() else { return false };
        if let Some(stand_in) = &self.stand_in {
            return stand_in.host_str() == Some(host);
        }
        let within =
            |domain: &&str| host.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
        matches!(url.scheme(), "https" | "wss") && self.domains.iter().any(within)
    }

    /// The error leaves out the URL's path and query, which may hold a ticket.
    pub fn check(&self, url: &str) -> Result<Url, String> {
        match Url::parse(url) {
            Ok(url) if self.trusts(&url) => Ok(url),
            Ok(url) => Err(format!(
                "{}://{} is not one of the platform's own addresses",
                url.scheme(),
                url.host_str().unwrap_or_default()
            )),
            Err(cause) => Err(format!("the platform gave a malformed URL: {cause}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_platforms_domains_over_tls_are_trusted() {
        let hosts = Hosts::new(&["slack.com"], None);
        for (url, trusted) in [
            ("https://slack.com/a", true),
            ("https://FILES.Slack.com/a", true),
            ("wss://wss-primary.slack.com/link", true),
            ("http://files.slack.com/a", false),
            ("https://notslack.com/a", false),
            ("https://slack.com.example.org/a", false),
            ("https://slack.com@example.org/a", false),
            ("file:///a", false),
            ("", false),
        ] {
            assert_eq!(hosts.check(url).is_ok(), trusted, "{url}");
        }
    }

    #[test]
    fn an_overriding_server_replaces_the_platforms_domains() {
        let hosts = Hosts::new(&["slack.com"], Some("http://127.0.0.1:4000"));
        assert!(hosts.check("ws://127.0.0.1:4001/link").is_ok());
        assert!(hosts.check("https://files.slack.com/a").is_err());
    }
}
