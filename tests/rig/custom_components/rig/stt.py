"""Speech-to-text that returns whatever was passed to `rig.say`."""

from collections.abc import AsyncIterable

from homeassistant.components import stt
from homeassistant.core import HomeAssistant
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from . import RigEntry


class Typed(stt.SpeechToTextEntity):
    _attr_name = _attr_unique_id = "Rig Typed"
    supported_languages = ["en"]
    supported_formats = [stt.AudioFormats.WAV]
    supported_codecs = [stt.AudioCodecs.PCM]
    supported_bit_rates = [stt.AudioBitRates.BITRATE_16]
    supported_sample_rates = [stt.AudioSampleRates.SAMPLERATE_16000]
    supported_channels = [stt.AudioChannels.CHANNEL_MONO]

    def __init__(self, entry: RigEntry) -> None:
        self.entry = entry

    async def async_process_audio_stream(
        self, metadata: stt.SpeechMetadata, stream: AsyncIterable[bytes]
    ) -> stt.SpeechResult:
        text = self.entry.runtime_data.pop("heard", "")
        return stt.SpeechResult(text, stt.SpeechResultState.SUCCESS)


async def async_setup_entry(hass: HomeAssistant, entry: RigEntry, add: AddConfigEntryEntitiesCallback) -> None:
    add([Typed(entry)])
