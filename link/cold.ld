/* Linux maps code 64 KiB at a time, so code that runs drags its neighbours into memory. This keeps
   each part that a house may never use in one stretch. A pattern that matches nothing does no harm. */
SECTIONS {
    .text.cold : {
        *(.text.*zbus* .text.*zvariant* .text.*secret_service* .text.*num_bigint* .text.*keyring*)
        *(.text.*mqtt* .text.*minijinja*)
        *(.text.*3hue* .text.*..hue..* .text.*hyper*client* .text.*http_client*)
        *(.text.*calendar* .text.*caldav* .text.*4ical* .text.*quick_xml* .text.*windows_timezones*)
        *(.text.*4mail* .text.*..mail..* .text.*mail_parser* .text.*imap* .text.*smtp* .text.*lettre*)
        *(.text.*html5ever* .text.*markup5ever* .text.*cssparser* .text.*selectors* .text.*scraper*)
        *(.text.*rustls* .text.*webpki*)
        *(.text.*5panel* .text.*..panel..* .text.*askama* .text.*3csv*)
        *(.text.*addon* .text.*supervisor*)
        *(.text.*gimli* .text.*addr2line* .text.*backtrace* .text.*rustc_demangle*)
        *(.text.*core..fmt..Debug* .text.unlikely.*)
    }
} INSERT AFTER .text;
